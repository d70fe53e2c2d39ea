"""Requests to the server of a URL.

`requests.py` repeats one and words its failure, and the `Endpoint` of the URL's protocol sends it.
`listing.py` matches a glob with them.
"""
