"""The VisPy scene. It has no window and reads no clock."""
