"""`bisect-env schema`."""

import json
import sys


def command() -> None:
    """Print the JSON Schema of a matrix, for editors."""
    from bisect_env import matrix

    sys.stdout.write(json.dumps(matrix.json_schema(), indent=2) + "\n")
