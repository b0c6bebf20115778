import os

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
