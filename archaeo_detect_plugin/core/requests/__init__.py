"""What QGIS's process asks of the engine, and what the engine answers: one file for each topic.

A new request is a frozen dataclass here that derives from `Request[its reply]`, and a function in the
engine that is marked `@TheRequest.handler`. `engine.ask(request)` then returns the reply.
`encoding.py` says which types a field may have.
"""
