"""Starting, reading and ending the processes in which runs happen."""
