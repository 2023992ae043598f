"""Re-exports for `ai.tl`, whose lazy loader imports only from its own submodules."""

from annimpute._markers.panel.model import PanelModel, load_panel

__all__ = ["PanelModel", "load_panel"]
