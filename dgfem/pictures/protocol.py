"""What the child says on its standard output, and the message that it shares with its parent."""

REFUSAL = "refused: "
"""Starts the line for a request that failed. The message follows as JSON."""
DRAWN = "drawn"
"""The line for a request that was met."""
USING_GL = "using GL"
"""Precedes each use of OpenGL, so that a crash can be put down to it."""

NO_GL = (
    "drawing needs an OpenGL library, and none works here; install one (Debian or Ubuntu: "
    "apt install libegl1 libegl-mesa0 libgl1-mesa-dri), or use 'dgfem view DIR --html FILE', which needs none"
)
