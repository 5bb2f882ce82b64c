import pytest

from crawler.address_filter import is_address_allowed

ALLOWED_NETWORKS = ["192.168.0.0/16"]


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "127.0.0.1",
        "0.0.0.0",
        "169.254.0.1",
        "100.64.0.1",
        "::1",
        "fe80::1%1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "localhost",
    ],
)
def test_is_address_allowed_rejects_private_address_and_host_name(address):
    assert not is_address_allowed(address, ALLOWED_NETWORKS)


def test_is_address_allowed_accepts_public_address_and_allowed_network():
    assert is_address_allowed("93.184.216.34", [])
    assert is_address_allowed("192.168.1.1", ALLOWED_NETWORKS)
