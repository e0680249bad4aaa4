"""Jupyter's settings for the course. `parlab lab` adds this folder to Jupyter's path, and Binder copies it."""

import zmq
from jupyter_server.services.kernels.kernelmanager import MappingKernelManager

c = get_config()  # type: ignore[name-defined]  # noqa: F821

c.ServerApp.contents_manager_class = "parlab.commands.stills.StillsManager"
if hasattr(MappingKernelManager, "transport_encryption") and zmq.has("curve"):
    c.MappingKernelManager.transport_encryption = "auto"
