"""How long regions of a program take, and how busy it is over sliding windows."""
