"""Reads pprof files with Google's protobuf library, by the field numbers of profile.proto."""

import collections
import gzip

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A type that ends in * is repeated.
MESSAGES = {
    "Profile": {1: "sample_type ValueType*", 2: "sample Sample*", 3: "mapping Mapping*",
                4: "location Location*", 5: "function Function*", 6: "string_table string*",
                9: "time_nanos int64", 10: "duration_nanos int64", 11: "period_type ValueType",
                12: "period int64", 13: "comment int64*"},
    "ValueType": {1: "type int64", 2: "unit int64"},
    "Sample": {1: "location_id uint64*", 2: "value int64*", 3: "label Label*"},
    "Label": {1: "key int64", 2: "str int64"},
    "Mapping": {1: "id uint64", 5: "filename int64", 6: "build_id int64", 7: "has_functions bool"},
    "Location": {1: "id uint64", 2: "mapping_id uint64", 4: "line Line*"},
    "Line": {1: "function_id uint64"},
    "Function": {1: "id uint64", 2: "name int64"},
}

Sample = collections.namedtuple("Sample", "functions binaries values labels")


def _profile_class():
    file = descriptor_pb2.FileDescriptorProto(name="profile.proto", syntax="proto3")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, text in fields.items():
            name, kind = text.rstrip("*").split()
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if text.endswith("*") else field.LABEL_OPTIONAL
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("Profile"))


def _by_id(entries):
    found = {entry.id: entry for entry in entries}
    assert 0 not in found and len(found) == len(entries)
    return found


class Pprof:
    """A file that keeps the format's rules. `samples` have their frames from the root on."""

    def __init__(self, path):
        self.message = message = _profile_class().FromString(gzip.decompress(path.read_bytes()))
        size = message.ByteSize()
        message.DiscardUnknownFields()
        assert len(message.SerializeToString()) == size, "it has fields that are not pprof's"
        self.strings = message.string_table
        assert self.strings[0] == ""
        self._functions, self._locations = _by_id(message.function), _by_id(message.location)
        self._mappings = _by_id(message.mapping)
        assert all(mapping.has_functions for mapping in message.mapping)
        self.types = [self.type_of(kind) for kind in message.sample_type]
        self.samples = [self._sample(sample) for sample in message.sample]

    def type_of(self, kind):
        return f"{self.strings[kind.type]}/{self.strings[kind.unit]}"

    def _sample(self, sample):
        assert len(sample.value) == len(self.types)
        places = [self._locations[number] for number in reversed(sample.location_id)]
        return Sample(
            [self.strings[self._functions[place.line[0].function_id].name] for place in places],
            [self.strings[place.mapping_id and self._mappings[place.mapping_id].filename]
             for place in places],
            list(sample.value),
            {self.strings[label.key]: self.strings[label.str] for label in sample.label})
