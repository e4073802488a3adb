"""librdkafka's mock cluster and a producer, in the test's own process, so that both outlive a killed daemon."""

import ctypes
import ctypes.util
from ctypes import c_char_p, c_int, c_size_t, c_void_p

PRODUCER, COPY = 0, 2
UNKNOWN_TOPIC, TOPIC_AUTHORIZATION_FAILED, FETCH_REQUEST = 3, 29, 1

lib = ctypes.CDLL(ctypes.util.find_library("rdkafka"))


def call(name, *args, returns=c_int):
    function = getattr(lib, f"rd_kafka_{name}")
    function.restype = returns
    result = function(*(arg.encode() if isinstance(arg, str) else arg for arg in args))
    return c_void_p(result) if returns is c_void_p else result


def client(**properties):
    conf, why = call("conf_new", returns=c_void_p), ctypes.create_string_buffer(512)
    for name, value in ({"log_level": "0"} | properties).items():
        assert call("conf_set", conf, name, value, why, c_size_t(512)) == 0, why.value
    return call("new", PRODUCER, conf, why, c_size_t(512), returns=c_void_p)


class Cluster:
    """Brokers on loopback, numbered from 1. They keep the last 5 MiB of a partition."""

    def __init__(self, brokers=1, **topics):
        self.host = client()
        self.cluster = call("mock_cluster_new", self.host, brokers, returns=c_void_p)
        self.brokers = call("mock_cluster_bootstraps", self.cluster, returns=c_char_p).decode()
        self.producer = client(**{"bootstrap.servers": self.brokers, "reconnect.backoff.max.ms": "100"})
        self.topics = {}
        for name, partitions in topics.items():
            assert call("mock_topic_create", self.cluster, name, partitions, 1) == 0
            self.topics[name] = call("topic_new", self.producer, name, None, returns=c_void_p)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for topic in self.topics.values():
            call("topic_destroy", topic, returns=None)
        call("destroy", self.producer, returns=None)
        call("mock_cluster_destroy", self.cluster, returns=None)
        call("destroy", self.host, returns=None)

    def options(self):
        return ["--kafka", self.brokers, *(word for name in self.topics for word in ("--topic", name))]

    def send(self, topic, partition, *messages):
        """None is a tombstone."""
        for message in messages:
            value = message and message.encode()
            size = c_size_t(len(value or b""))
            assert call("produce", self.topics[topic], partition, COPY, value, size, None, c_size_t(0), None) == 0
        assert call("flush", self.producer, 30000) == 0

    def set_up(self, up, broker=1):
        assert call("mock_broker_set_up" if up else "mock_broker_set_down", self.cluster, broker) == 0

    def set_leader(self, topic, partition, broker):
        """-1 leaves it with none."""
        assert call("mock_partition_set_leader", self.cluster, topic, partition, broker) == 0

    def hide(self, topic, hidden):
        call("mock_topic_set_error", self.cluster, topic, UNKNOWN_TOPIC if hidden else 0, returns=None)

    def refuse_next_fetch(self):
        call("mock_push_request_errors", self.cluster, FETCH_REQUEST, c_size_t(1), TOPIC_AUTHORIZATION_FAILED,
             returns=None)
