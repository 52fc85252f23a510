"""The name under which the engine's passes import `Snapshot`."""

from permgl.support.snapshot import Snapshot

Reach = Snapshot
