"""What a trial really had: the loader's trace, each file's hash and owner, and whether that fits what was declared."""
