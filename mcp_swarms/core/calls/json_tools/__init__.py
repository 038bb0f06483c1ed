"""Tools for a model without tool calls: they go out as text, and its calls come back as JSON.

Only the request and the reply are translated. The loop and the journal see ordinary tool calls.
"""
