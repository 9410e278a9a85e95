"""Imported by the process that workers are forked from, to do once what each would do first."""

import gc

import labeler.web.intake.preview
import labeler.web.intake.submission
import labeler.web.jobs.products  # noqa: F401
from labeler.web.bodies import OPEN_KINDS
from labeler.web.sandbox.catalogue import choose
from labelwright.settings import load_settings

_SETTINGS = load_settings()
for _task in (*OPEN_KINDS, {"user": "{{ text }}", "schema": {"type": "string"}}):
    choose(_task, {}).build(_SETTINGS)
gc.freeze()  # A collection would write to every object, and so copy every page.
