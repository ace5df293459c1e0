"""Reads a trace with Perfetto's protobuf definitions, and checks that it is well formed."""

from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import CounterDescriptor, Trace, TrackEvent


@dataclass(eq=False)
class Slice:
    name: str
    track: str  # the names of the track and its parents, such as "device/queue 0"
    begin: int
    end: int | None
    notes: dict
    parent: "Slice | None" = field(repr=False)

    def root(self):
        return self.parent.root() if self.parent else self


def assert_known(message):
    """A wrong field number or type would leave an unknown field, and not an error."""
    assert len(UnknownFieldSet(message)) == 0, message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for inner in value if descriptor.is_repeated else [value]:
                assert_known(inner)
        assert not isinstance(value, bytes), "a text is not UTF-8"


class Timeline:
    def __init__(self, path):
        trace = Trace.FromString(Path(path).read_bytes())
        assert_known(trace)
        self.tracks = {}
        self.slices = []
        self.counters = {}
        self.arrows = []  # pairs of slices
        self._open = {}
        self._flying = {}
        for packet in trace.packet:
            if packet.HasField("track_descriptor"):
                self._declare(packet.track_descriptor)
            elif packet.HasField("track_event"):
                assert packet.track_event.track_uuid in self.tracks
        events = [packet for packet in trace.packet if packet.HasField("track_event")]
        for packet in sorted(events, key=lambda packet: packet.timestamp):
            self._add(packet.timestamp, packet.track_event)
        assert not self._flying

    def named(self, name):
        return [each for each in self.slices if each.name == name]

    def inside(self, parent):
        """The slices directly under one, without the instants at which arrows start."""
        return [each for each in self.slices if each.parent is parent and "command" in each.notes]

    def _declare(self, track):
        parent = self.tracks[track.parent_uuid] if track.parent_uuid else ""
        name = "thread" if track.HasField("thread") else track.name
        self.tracks[track.uuid] = f"{parent}/{name}".strip("/")
        if track.HasField("counter"):
            is_pools = name.startswith(("memory ", "staging "))
            assert (track.counter.unit == CounterDescriptor.UNIT_SIZE_BYTES) == is_pools
            self.counters[self.tracks[track.uuid]] = []

    def _add(self, time, event):
        track = self.tracks[event.track_uuid]
        stack = self._open.setdefault(event.track_uuid, [])
        notes = {
            note.name: note.string_value or note.uint_value for note in event.debug_annotations
        }
        if event.type == TrackEvent.TYPE_COUNTER:
            self.counters[track].append(event.counter_value or event.double_counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            stack[-1].notes.update(notes)
            stack.pop().end = time
        else:
            is_instant = event.type == TrackEvent.TYPE_INSTANT
            parent = stack[-1] if stack else None
            assert parent is None or "operation" not in notes, "two operations overlap on a track"
            added = Slice(event.name, track, time, time if is_instant else None, notes, parent)
            self.slices.append(added)
            stack += [] if is_instant else [added]
            self._flying.update(dict.fromkeys(event.flow_ids, added))
            self.arrows += [(self._flying.pop(id), added) for id in event.terminating_flow_ids]
