"""A film as a manim Scene, for the `manim` command."""

from __future__ import annotations

import manim

from collviz.views.film.mobjects import Mobjects
from collviz.views.film.script import Script
from collviz.views.film.shots import Shot, cues, frame_counts


class Film(manim.Scene):
    """A subclass tells its story in `narrate`."""

    theme = "dark"

    @staticmethod
    def narrate(film: Script) -> None:
        raise NotImplementedError("A Film needs a static method narrate(film).")

    @classmethod
    def shots(cls) -> list[Shot]:
        script = Script()
        cls.narrate(script)
        return script.finish()

    def construct(self) -> None:
        # manim's cache cannot see what a drawing depends on, and would replay an old film after an edit.
        manim.config.disable_caching = True
        shots, mobjects, rate = self.shots(), Mobjects(self.theme), manim.config.frame_rate
        self.camera.background_color = mobjects.colours["paper"]  # type: ignore[union-attr]
        for start, end, caption in cues(shots):
            self.add_subcaption(caption, duration=end - start, offset=start)
        stage = manim.Group()
        self.add(stage)
        for shot, moving, resting in frame_counts(shots, rate):

            def show(_: manim.Mobject, share: float, shot: Shot = shot) -> None:
                stage.submobjects = list(mobjects.of(shot.draw(float(share))))

            # manim rounds the frames of a movement up, and those of a wait down.
            if moving > 0:
                stage.submobjects = []  # an animation begins by copying its mobject
                movement = manim.UpdateFromAlphaFunc(stage, show, rate_func=manim.linear)  # type: ignore[arg-type]
                self.play(movement, run_time=max(moving - 0.5, 1) / rate)
            show(stage, 1)
            if resting > 0:
                self.wait((resting + 0.5) / rate, frozen_frame=True)

    def get_moving_and_static_mobjects(
        self, animations: object
    ) -> tuple[list[manim.Mobject], list[manim.Mobject]]:
        """manim would list the stage's members once for each animation, but they change with every frame."""
        return list(self.mobjects), []
