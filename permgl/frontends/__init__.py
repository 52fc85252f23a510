"""The front ends that put a result on screen or film it: the Qt window, the glfw window, the
notebook widget and the video recorder.
"""

import os

# joblib and threadpoolctl set these when imported, which in a window happens on a job's thread.
# Adding a variable while Qt or the GL driver reads another crashes the process, so add them now.
os.environ.setdefault("KMP_INIT_AT_FORK", "FALSE")
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
