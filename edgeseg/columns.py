"""What each column of the networks' inputs and outputs holds.

Stored models depend on these. Add columns at the end, with a migration in `io/model_file.py`, and never
move or redefine one.
"""

WIDTHS = (0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.5, 5.0)  # in spacings, for which the edge network answers
BEND_WIDTHS = (1.5, 3.5)


class EdgeOutput:
    """What the edge network says of a point. Vectors are in its frame, and lengths in its spacing.

    A crease is a sharp edge. A bend is any edge that shows at the cloud's scale, sharp or rounded.
    """

    CREASE_NEAR = 0  # the logit of a crease within 3.5 spacings
    OFFSET = slice(1, 4)  # to the nearest bend, where its faces would meet
    TILT = slice(4, 7)  # four times what the face's normal differs from the facet's by
    DEPTH = 7  # four times the step along the normal onto the face
    TRUST = 8  # the logit of the facet's weight in the normal
    LOG_SPACING = 9  # four times the log of the true spacing over its first estimate
    CREASE_WITHIN = (10, 11, 12, 13, 14, 15, CREASE_NEAR, 16)  # a logit for each of WIDTHS
    CREASE_COUNT = 17

    BEND_NEAR = 18
    BEND_WITHIN = (17, BEND_NEAR)  # a logit for each of BEND_WIDTHS
    HALF_WIDTH = 19  # of the nearest bend's rounding
    LOG_RADIUS = 20  # log(1 + its radius)
    ROOT_NOISE = 21  # twice the square root of the noise
    COUNT = 22


class Belief:
    """What a point tells its neighbours between the edge network's rounds, in the cloud's axes."""

    NORMAL = slice(0, 3)  # of its face
    FOOT = slice(3, 6)  # the step onto that face
    EDGE = slice(6, 9)  # the step to the nearest edge
    CONFIDENCE = 9  # that an edge is near
    COUNT = 10
