"""All compiled code. Kernels take typed arrays and compute; their callers validate and decide."""
