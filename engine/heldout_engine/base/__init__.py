"""Units, array tools, random draws and errors. Nothing here knows the network."""
