"""The language server.

`server` speaks the protocol, and `workspace` keeps the open files. Each feature is a function of
one `Document`, in a file of its own.
"""
