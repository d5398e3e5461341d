"""What goes into the graph: ops, what they are fitted on, and the graph builder.

This package knows nothing of Beam or of file formats, and none of it is public.
"""
