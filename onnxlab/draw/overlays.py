Overlay=error_overlay=None
