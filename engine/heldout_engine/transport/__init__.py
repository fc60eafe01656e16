"""The hosts: what senders put on the wire, and what receivers answer."""
