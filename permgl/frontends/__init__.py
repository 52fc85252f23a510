"""The Qt window, the glfw window and recording."""
