"""One rule for each metric, in a file for each subject."""

from labeler.netconfig.metrics import bgp, commands, comparison, interfaces, mpls, ospf, paths, security, system, vrf

SECTIONS = [
    section
    for subject in (system, security, interfaces, bgp, ospf, vrf, mpls, comparison, commands, paths)
    for section in subject.SECTIONS
]
