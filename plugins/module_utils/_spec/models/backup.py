"""`spec.extensions.backup`."""

from __future__ import annotations

from .base import Int32, Model, Resources, Text, one_of, optional


class Backup(Model):
    schedule: Text = optional("A cron expression. Without it, backups are taken only when asked for.", "")
    time_zone: Text = optional("The schedule's time zone, such as `Europe/Paris`.", "")
    keep: Int32 | None = optional("How many backups are kept; 14 by default.", ge=1)
    claim: Text = optional("An existing claim to keep them on.", "")
    url: Text = optional("Or a place in S3, as `s3://bucket/path`, which is reached with the servers' credentials.", "")
    resources: Resources | None = optional("Requests and limits of a backup's Jobs; the online server's by default.")

    rules = (one_of("claim", "url"),)
