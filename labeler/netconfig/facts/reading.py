"""From a folder of XML to facts. Secrets are blanked before parsing, so the facts are of what a model will be shown."""

import re
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from labeler.netconfig.device_files import PLACEHOLDER, Blanked, DeviceFolder
from labeler.netconfig.facts import ios, iosxr
from labeler.netconfig.facts.device import Device
from labeler.netconfig.facts.elements import needed, text, texts
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError

_MOST_BYTES, _MOST_LEVELS, _MOST_PROBLEMS_SHOWN = 16 * 2**20, 100, 20
_IOS, _IOS_XR = "urn:ios", "http://tail-f.com/ned/cisco-ios-xr"
# The same commands also take a buffer's size, or turn the logging off.
_SEVERITY = re.compile("[0-7]|emergencies|alerts|critical|errors?|warnings?|notifications|informational|debugging")


def read_devices(path: Path) -> list[Device]:
    """In the order of their names. One bad file stops all, since a missing device would make other answers wrong."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give the one that holds an XML file for each device.")
    folder, problems = DeviceFolder(path, [".xml"], _MOST_BYTES), []
    files: dict[str, str] = {}
    try:
        names = folder.names()
    except RowError as error:
        raise InputError(f"{error}. Give the folder that holds an XML file for each device.") from None
    for name in names:
        try:
            files |= folder.read([name])
        except RowError as error:
            is_large = (path / name).is_file() and (path / name).stat().st_size > _MOST_BYTES
            problems.append(f"{name}: {f'it is over {_MOST_BYTES // 2**20} MiB' if is_large else error}")
    devices: dict[str, Device] = {}
    for name, content in Blanked(files).files.items():
        try:
            device = _device(name, content)
        except (ValueError, expat.ExpatError) as error:
            problems.append(f"{name}: {'it is not well-formed XML, ' * isinstance(error, expat.ExpatError)}{error}")
            continue
        if (first := devices.setdefault(device.name.casefold(), device)) is not device:
            problems.append(f"{name}: the device {device.name} is also in {first.file}")
    if problems:
        shown = "\n  ".join(sorted(problems)[:_MOST_PROBLEMS_SHOWN])
        raise InputError(
            f"{path} has {len(problems)} file(s) that cannot be read as a device's configuration. "
            f"Fix them, or move them out.\n  {shown}"
        )
    return [devices[name] for name in sorted(devices)]


def _device(file: str, content: str) -> Device:
    if "," in file:
        raise ValueError("its name has a comma, which parts the names in `source_files`")
    root, namespaces = _parse(content)
    entries = [entry for entry in root.iter("device") if entry.find("config") is not None]
    if len(entries) != 1:
        raise ValueError(
            f"it has {len(entries) or 'no'} <device> with a <config>, and must have one. "
            "In NSO, `show running-config devices device NAME | display xml` gives that"
        )
    if len(namespaces & {_IOS, _IOS_XR}) != 1:
        raise ValueError(f"its <config> is not that of either Cisco IOS ({_IOS}) or IOS XR ({_IOS_XR})")
    entry, config, is_ios = entries[0], entries[0].findall("config")[0], _IOS in namespaces
    device = Device(
        needed(entry, "name"), file, "IOS" if is_ios else "IOS XR", text(entry, "address"), text(entry, "port") or "22"
    )
    if PLACEHOLDER.search(device.name):
        raise ValueError("the device's name is also a password or a community, which its questions would give away")
    device.hostname, device.version = text(config, "hostname"), text(config, "version")
    device.timezone = text(config, "clock/timezone/zone")
    for place in ("buffered", "console", "monitor"):
        values = texts(config, f"logging/{place}/severity-level", f"logging/{place}")
        if severity := next(filter(_SEVERITY.fullmatch, values), None):
            device.logging[place] = severity
    (ios if is_ios else iosxr).read(config, device)
    return device


def _parse(content: str) -> tuple[Element, set[str]]:
    """The tree without its namespaces, and those. With no DOCTYPE there is no entity, and nothing to fetch."""
    builder, namespaces, depth = TreeBuilder(), set(), 0

    def start(name: str, _: object) -> None:
        nonlocal depth
        if (depth := depth + 1) > _MOST_LEVELS:
            raise ValueError(f"it is nested over {_MOST_LEVELS} deep")
        namespace, _, tag = name.rpartition(" ")
        namespaces.add(namespace)
        builder.start(tag, {})

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name.rpartition(" ")[2])

    def refuse(*_: object) -> NoReturn:
        raise ValueError("it has a DOCTYPE, which could define entities")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    parser.Parse(content, True)
    return builder.close(), namespaces
