"""What each column of the networks' inputs and outputs holds.

Stored models depend on these. Add columns at the end, with a migration in `io/migrations.py`, and
never move or redefine one.
"""

# In spacings, for which the edge network answers.
WIDTHS = (0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.5, 5.0)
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


class Attribute:
    """What a scanner recorded of a point, scaled alike for every file. What it lacks is 0."""

    INTENSITY = 0  # its log, over the file's typical one
    HAS_INTENSITY = 1
    NOT_LAST_RETURN = 2
    SEVERAL_RETURNS = 3
    HAS_RETURNS = 4
    RGB = slice(5, 8)  # from -2 to 2
    HAS_COLOUR = 8
    COUNT = 9

    OF_INTENSITY = slice(INTENSITY, HAS_INTENSITY + 1)
    SPLIT_BEAM = slice(NOT_LAST_RETURN, SEVERAL_RETURNS + 1)
    OF_RETURNS = slice(NOT_LAST_RETURN, HAS_RETURNS + 1)
    OF_COLOUR = slice(RGB.start, HAS_COLOUR + 1)
    IN_OVERVIEW = slice(INTENSITY, SEVERAL_RETURNS + 1)


class PointFeature:
    """What the class network knows of a point. A voxel's features start with the means of its
    points'.
    """

    HEIGHTS = slice(0, 13)  # over four estimates of the ground, three each, and under the top
    ATTRIBUTES = slice(13, 13 + Attribute.COUNT)
    INTENSITY = slice(13, 15)
    COLOUR = slice(18, 22)
    INHERITED = slice(0, 22)  # by the voxels
    OFFSET_IN_VOXEL = slice(22, 24)  # upwards, and along the voxel's normal
    COUNT = 24


class ColumnFeature:
    INTENSITY = slice(22, 24)
    COUNT = 32


class Overview:
    """What stands in for the points of a square, seen from far away."""

    LOWEST = slice(0, 3)  # the lowest point
    TOP = 3  # the greatest height
    SUMS = slice(4, 9)  # the number of points, then the sums of Attribute.IN_OVERVIEW
    OF_ATTRIBUTES = slice(5, 9)
    COUNT = 9
