"""Which devices work here."""

from contextlib import suppress
from dataclasses import dataclass

from onnxlab.draw.markup import page, table
from onnxlab.errors import DeviceError
from onnxlab.runtime import packages, providers
from onnxlab.runtime.devices import USUAL, Device, find_device


@dataclass(frozen=True, repr=False)
class DeviceStatus:
    name: str
    """What to pass as `device=`."""
    works: bool
    message: str
    """What runs the device, or else the cause and the remedy."""

    def __repr__(self) -> str:
        return f"<Device {self.name}: {'works' if self.works else 'does not work'}>"

    def _repr_html_(self) -> str:
        return Devices([self])._repr_html_()


class Devices(tuple[DeviceStatus, ...]):
    def _rows(self) -> list[tuple[str, str, str]]:
        return [(status.name, "yes" if status.works else "no", status.message) for status in self]

    def __str__(self) -> str:
        rows = [("device", "works", ""), *self._rows()]
        width = max(len(row[0]) for row in rows)
        return "\n".join(f"{name:{width}}  {works:5}  {message}".rstrip() for name, works, message in rows)

    def __repr__(self) -> str:
        working = ", ".join(status.name for status in self if status.works)
        failing = ", ".join(status.name for status in self if not status.works)
        return f"<Devices: {working or 'none'}{f'; not {failing}' if failing else ''}>"

    def _repr_html_(self) -> str:
        return page(table(["device", "works", ""], self._rows()))


def devices() -> tuple[DeviceStatus, ...]:
    """Try each device, and give a record with its `name`, whether it `works`, and a `message`.

    The message of a device that does not work says what to install or remove.
    """
    names = [*USUAL, *packages.plugins()]
    with suppress(Exception):  # If ONNX Runtime itself is broken, each device says so.
        names += [name for name in providers.installed() if name != "azure"]  # That one only calls web services.
    return Devices(map(_status, dict.fromkeys(names)))


def _status(name: str) -> DeviceStatus:
    try:
        device = find_device(name)
    except DeviceError as error:
        return DeviceStatus(name, False, str(error))
    return DeviceStatus(name, True, f"{_describe(device)} {packages.conflict() * device.is_cpu}".strip())


def _describe(device: Device) -> str:
    import onnxruntime as ort

    caveat = (
        " No GPU was found, so a software driver runs it, slowly." if providers.is_emulated(device.provider) else ""
    )
    return f"{device.provider} in ONNX Runtime {ort.__version__}.{caveat}"
