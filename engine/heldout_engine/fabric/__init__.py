"""The network between the hosts: links, queues and routes."""
