"""A field of each kind that Django stores in one way on MySQL, and in another on Postgres."""

import os
import uuid

from django.conf import settings
from django.db import models

NEXT_RELEASE = "NEXT_RELEASE" in os.environ


class Tag(models.Model):
    name = models.SlugField(unique=not NEXT_RELEASE)


class Ticket(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=80)
    open = models.BooleanField(default=True)
    views = models.PositiveBigIntegerField(default=0)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    details = models.JSONField()
    address = models.GenericIPAddressField()
    remind_at = models.TimeField()
    spent = models.DurationField()
    changed = models.DateTimeField(auto_now=True)
    tags = models.ManyToManyField(Tag)

    if NEXT_RELEASE:
        urgent = models.BooleanField(default=False)
        closed = models.DateTimeField(null=True)
