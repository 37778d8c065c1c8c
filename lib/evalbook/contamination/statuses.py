"""What a search can say of an item."""

COPY, NEAR_COPY, REWORDED, SIMILAR = FLAGGED = ("copy", "near copy", "reworded", "similar")
NOT_FOUND, TOO_SHORT = "not found", "too short"
KINDS = (COPY, REWORDED, SIMILAR)  # of a scan's matches, surest first; a tally gives their places
