// See cl.h.
#pragma once

#include "cl.h"
