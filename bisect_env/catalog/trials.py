"""What every trial starts with, and how the vendors' libraries word their failures."""

# A cached binary would outlive the compiler that made it: neither JIT cache has every component in its key.
TRIAL_ENV = {
    "NEO_CACHE_PERSISTENT": "0",
    "SYCL_CACHE_PERSISTENT": "0",
    "CUDA_CACHE_DISABLE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}

# What NEO and ocloc print when IGC does not fit them.
INCOMPATIBLE_MIX = (
    r"Incompatible interface in (?:IGC|FCL)"
    r"|Loading of (?:IGC|FCL) library has failed"
    r"|Installed Compiler Library \S+ is incompatible"
    r"|Compiler Library \S+ could not be loaded"
)

# The first that matches is the class: a library that fails to load often ends in "no device" too.
FAILURE_CLASSES = {
    "loader error": (
        r"error while loading shared libraries: "
        r"|symbol lookup error: "
        r"|version `[^'\n]{1,80}' not found"
        r"|(?:ImportError|OSError): [^\n]{0,400}(?:cannot open shared object file|undefined symbol)"
        rf"|{INCOMPATIBLE_MIX}"
    ),
    "no device": (
        r"No device of requested type"
        r"|No platforms found"
        r"|Number of platforms +0\b"
        r"|(?:CL|PI_ERROR|UR_RESULT_ERROR)_DEVICE_NOT_FOUND"
        r"|CL_PLATFORM_NOT_FOUND_KHR"
        r"|SyclDeviceCreationError"
        r"|No XPU devices are available"
        r"|CUDA_ERROR_NO_DEVICE"
        r"|no CUDA-capable device is detected"
    ),
}
