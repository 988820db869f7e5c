"""What boards and widgets draw with: text, shapes, colour scales and the camera."""
