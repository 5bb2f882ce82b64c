from django.db import models


class Piece(models.Model):
    """One chunk of a file in `DatabaseStorage`. An empty file has one empty chunk."""

    name = models.TextField()
    position = models.IntegerField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "position"], name="piece_once")]
