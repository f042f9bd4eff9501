"""Objects on web servers and in object stores. Nothing here is loaded until a URL turns up."""
