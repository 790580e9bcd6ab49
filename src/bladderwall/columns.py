"""Each column of the tables, declared once with its meaning and its unit."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Quantity:
    """A column of the tables. One with a `name` can be shown in the report and in figures."""

    column: str
    meaning: str
    name: str = ""
    unit: str = ""
    decimals: int = 0

    @property
    def heading(self) -> str:
        unit = self.unit.replace(" ", "\u00a0")
        return f"{self.name} ({unit})" if unit else self.name

    def shown(self, value: str | float | None) -> str:
        """A dash stands for not measured."""
        return "–" if value is None else f"{float(value):z.{self.decimals}f}".replace("-", "−")

    def variant(self, word: str) -> str:
        """The column with a word before its unit, as in `bwt_sd_mm`."""
        stem, _, unit = self.column.rpartition("_")
        return f"{stem}_{word}_{unit}"


AREA_PX = Quantity("area_px", "The lumen's area in pixels", "Area", "px")
AREA = Quantity("area_mm2", "The lumen's area", "Area", "mm²")
WALL = Quantity("bwt_mm", "The whole front wall, from edge to edge", "Whole wall", "mm", 2)
DETRUSOR = Quantity("dwt_mm", "The wall's dark middle layer", "Detrusor", "mm", 2)
WALL_DEPTH = Quantity("wall_depth_mm", "From the probe's face to the middle of the wall", "Wall depth", "mm", 1)
QUALITY = Quantity(
    "quality",
    "The chance that the result needs no correction. In MRI, the mean confidence of the outlines, or 0 if doubtful",
    "Quality",
    "",
    2,
)
STRAIN = Quantity("strain_percent", "The wall's thickening since the clip's start", "Wall strain", "%", 1)
VOLUME = Quantity("volume_ml", "From two views; in MRI, the region's own", "Volume", "ml")
FILLING = Quantity("filling_ml", "The filling that was stated", "Stated filling", "ml")
FREQUENCY = Quantity("frequency_mhz", "The probe's, where the file states it", "Probe", "MHz", 1)

OF_FRAME = (AREA_PX, AREA, WALL, DETRUSOR, WALL_DEPTH)
"""What is measured in an ultrasound frame. Each is an attribute of `FrameMeasurement`, and from here it reaches the
tables, a clip's summary, the lines of `live`, and `evaluate`."""

COLUMNS_BY_TOPIC: dict[str, tuple[Quantity, ...]] = {
    "Which scan": (
        Quantity("file", "The path below the folder that was named, with parent folders added where two are the same"),
        Quantity("code", "Stands for the file in the report and the workbook, and outlasts re-runs and moves"),
        Quantity("kind", "`ultrasound` or `mri`"),
        Quantity("status", "[What became of it](#statuses)"),
        Quantity("message", "The cause and the way out, where there is no result or no scale"),
        Quantity("flags", "[Flags](#flags), separated by spaces. A scan's row has every flag of its frames"),
        Quantity("regions", "How many views an ultrasound picture has"),
        Quantity("region", "Which view this is, from 0. In MRI, the part of the bladder"),
        Quantity("frame", "Counted from 0"),
        Quantity("time_point", "Counted from 0"),
        Quantity("time_s", "From the first frame or time point"),
        Quantity("subject", "From the manifest or `review`, as are the next four"),
        Quantity("visit", "The occasion"),
        Quantity("group", "What the report compares"),
        Quantity("view", "`transverse` or `sagittal`"),
        Quantity("stage", "`full`, `voided`, `filling`, or a word that is not understood"),
        FILLING,
        Quantity("subject_code", "Stands for the subject in the report and the workbook"),
        Quantity("visit_code", "Stands for the visit there, and is the same for the like visit of every subject"),
        Quantity("visit_order", "The visit's place in the study, from 1"),
        Quantity("group_code", "Stands for the group there"),
        Quantity("method", "`auto` or `paper`"),
        Quantity("models", "The version of each network that was used"),
        Quantity("software", "The release that measured it"),
        Quantity("sha256", "The hash of the input's content"),
        Quantity("overlay", "The scan's picture"),
    ),
    "Which value counts": (
        Quantity(
            "counts",
            "`automatic`; `corrected` by a reader; `accepted`, which is the automatic value as it was seen, whatever "
            "later runs find; or `none`",
        ),
        Quantity("review", "`unreviewed`, `accepted` or `rejected`. Changing a value withdraws an acceptance"),
        Quantity("reviewed_by", "Who accepted or rejected it"),
        Quantity("reason", "Why it was rejected"),
        Quantity("corrected_by", "Who corrected it"),
        Quantity("scans", "How many lie behind a summary"),
        Quantity("unreviewed", "How many of them nobody has accepted or rejected"),
        Quantity("rejected", "How many of them were rejected"),
        Quantity("not_measured", "How many of them have no result"),
        Quantity("visits", "How many a subject has"),
    ),
    "Ultrasound": (
        *OF_FRAME,
        QUALITY,
        STRAIN,
        Quantity("position_mm", "Along the wall from the middle site; negative to the picture's left"),
        Quantity("mm_per_pixel_x", "The scale along a row"),
        Quantity("mm_per_pixel_y", "The scale down a column"),
        Quantity("scale_source", "[Where the scale came from](commands.md#scale), or `affine` in MRI"),
        Quantity("ruler_step_px", "Between the ticks of the depth ruler, where one was looked for and found"),
        FREQUENCY,
        Quantity("frames", "How many a clip has", "Frames"),
        Quantity("frames_with_bladder", "How many show a bladder"),
        Quantity("frames_with_wall", "How many have a wall thickness"),
        Quantity("repeated_frames", "How many were frozen"),
        Quantity("duration_s", "From the first frame to the last"),
        Quantity("best_frame", "The frame that is pictured, and that gives a clip its volume, sites and uncertainties"),
        Quantity("micromotion", "Whether the thickness [swings rhythmically](quantities.md#micromotion)"),
        Quantity("micromotion_amplitude_mm", "Half the swing"),
        Quantity("micromotion_cycles_per_minute", "The rhythm's frequency"),
        Quantity("micromotion_p_value", "The chance that noise gives a rhythm as strong"),
    ),
    "Volumes and visits": (
        Quantity("width_mm", "The widest level chord of the transverse view", "Width", "mm"),
        Quantity("length_mm", "The longest chord of the sagittal view", "Length", "mm"),
        Quantity("depth_mm", "The longest chord of the sagittal view at right angles to the length", "Depth", "mm"),
        VOLUME,
        Quantity("formula", "[How the volume was worked out](quantities.md#volume)"),
        Quantity("transverse_file", "The scan that gave the width"),
        Quantity("transverse_code", "Its code"),
        Quantity("sagittal_file", "The scan that gave the length and depth"),
        Quantity("sagittal_code", "Its code"),
        Quantity("weight_g", "A spherical shell of thickness `bwt_mm` around the volume", "Estimated weight", "g"),
        Quantity("residual_ml", "The volume at the stage `voided`", "Residual", "ml"),
        Quantity("voided_ml", "The volume at `full` less the residual. It needs both stages by name"),
        Quantity("voiding_efficiency_percent", "100 (full − residual) / full", "Voiding efficiency", "%"),
        Quantity("voided_bwt_mm", "The wall at the stage `voided`", "Wall after voiding", "mm", 2),
        Quantity("volume_gap", "[Why there is no volume](study.md#what-is-missing)"),
        Quantity("residual_gap", "Why there is no residual"),
        Quantity("bwt_gap", "Why there is no wall"),
        Quantity("estimated_volume_ml", "[A rough volume from one view](quantities.md#volume), where there is no pair"),
        Quantity("estimated_residual_ml", "The same after voiding. Neither counts in a change or a comparison"),
        Quantity("wall_peak_percent", "The peak of the whole wall in MRI", "Peak wall enhancement", "%"),
        Quantity("anterior_peak_percent", "That of its front half", "Anterior peak", "%"),
        Quantity("posterior_peak_percent", "That of its back half", "Posterior peak", "%"),
        Quantity("wall_delta_r1_per_s", "The whole wall's ΔR1 at its peak", "Wall ΔR1", "1/s", 2),
        Quantity("wall_concentration_mmol_l", "Its concentration then", "Wall concentration", "mmol/l", 3),
        Quantity("wall_muscle_ratio", "Its `muscle_ratio` then", "Wall over muscle", "", 2),
        Quantity("mri_lumen_ml", "The lumen's volume at MRI's last time point", "Lumen in MRI", "ml"),
        Quantity("mri_wall_mm", "The wall's mean thickness then", "Wall in MRI", "mm", 1),
        Quantity("growth_ml", "The volume of any growth then", "Growth", "ml", 1),
    ),
    "Changes": (
        Quantity("quantity", "A column of `visits.csv`"),
        Quantity("baseline_visit", "The visit that is [the baseline](study.md#visits)"),
        Quantity("baseline", "The value there. In `studies.csv`, the time points that give S₀"),
        Quantity("value", "The value at this visit"),
        Quantity("change", "The value less the baseline"),
        Quantity("change_percent", "The change as a share of the baseline"),
    ),
    "Urodynamics": (
        Quantity("trace", "Names a pressure trace by the code of its first scan"),
        Quantity("trace_time_s", "The frame's time in the trace"),
        Quantity("pves_cmh2o", "Vesical pressure", "Pves", "cmH₂O"),
        Quantity("pabd_cmh2o", "Abdominal pressure", "Pabd", "cmH₂O"),
        Quantity("pdet_cmh2o", "Detrusor pressure: the trace's own, or else Pves − Pabd", "Pdet", "cmH₂O"),
        Quantity("infused_ml", "The volume infused so far", "Infused", "ml"),
        Quantity("perimeter_mm", "The length of the lumen's outline"),
        Quantity("tension_n", "Pves times the lumen's area"),
        Quantity("stress_kpa", "Tension over the wall's area, which is estimated from the front wall alone"),
        Quantity("perimeter_strain_percent", "The perimeter's growth since a tenth of capacity"),
        Quantity(
            "compliance_ml_per_cmh2o",
            "[Volume gained over Pdet gained](urodynamics.md#mechanics)",
            "Compliance",
            "ml/cmH₂O",
            1,
        ),
    ),
    "MRI": (
        Quantity("signal", "Corrected for spill from the region's neighbours"),
        Quantity("enhancement_percent", "100 (S − S₀) / S₀, of the corrected signal"),
        Quantity("uncorrected_signal", "With no correction"),
        Quantity("uncorrected_percent", "The enhancement with no correction"),
        Quantity(
            "sensitivity_points",
            "How far the enhancement moves if the outline is one voxel off",
            "One voxel off",
            "± points",
        ),
        Quantity("thickness_mm", "The wall's mean thickness in the region", "Thickness", "mm", 1),
        Quantity("first_volume_ml", "At the first time point that had settled", "First volume", "ml"),
        Quantity("last_volume_ml", "At the last time point", "Last volume", "ml"),
        Quantity("first_thickness_mm", "At the first time point that had settled", "First thickness", "mm", 1),
        Quantity("last_thickness_mm", "At the last time point", "Last thickness", "mm", 1),
        Quantity("uncorrected_peak_percent", "The peak with no correction", "Uncorrected peak", "%"),
        Quantity("peak_percent", "The peak of the enhancement", "Peak", "%"),
        Quantity("time_to_peak_s", "From the baseline to the peak", "Time to peak", "s"),
        Quantity("slope_percent_per_min", "The steepest rise", "Steepest slope", "%/min", 1),
        Quantity("area_percent_min", "The area under the curve", "Area under curve", "% min"),
        Quantity("skewness", "Of the enhancement over the region's voxels, at the peak"),
        Quantity("kurtosis", "The same spread's excess kurtosis"),
        Quantity(
            "muscle_ratio", "`signal` over the reference muscle's. In `studies.csv`, at the peak", "Over muscle", "", 2
        ),
        Quantity(
            "delta_r1_per_s", "[The rise in 1 / T1](enhancement.md#δr1-and-concentration), likewise", "ΔR1", "1/s", 2
        ),
        Quantity("concentration_mmol_l", "ΔR1 over the relaxivity, likewise", "Concentration", "mmol/l", 3),
        Quantity("t1_s", "The region's T1 before contrast", "T1", "s", 2),
        Quantity("t1_source", "`stated`, `map` or `flip_angles`"),
        Quantity("pulse_sequence", "As stated, or else as the file says, as are the next four"),
        Quantity("tr_s", "The repetition time"),
        Quantity("te_s", "The echo time"),
        Quantity("flip_deg", "The flip angle"),
        Quantity("field_t", "The field strength"),
        Quantity("relaxivity", "The agent's r1 as stated, in litres per millimole and second"),
        Quantity("time_points", "How many there are"),
        Quantity("doubtful_slices", "How many outlines have a confidence below 0.5"),
    ),
    "Only in the report and the workbook": (
        Quantity("front_minus_back_points", "The anterior peak less the posterior", "Anterior − posterior", "points"),
        Quantity("wall_skewness", "The whole wall's `skewness`", "Skewness", "", 2),
        Quantity("wall_kurtosis", "The whole wall's `kurtosis`", "Excess kurtosis", "", 2),
    ),
}
VARIANTS = {
    "sd": "The standard uncertainty",
    "left": "At the picture's left site",
    "middle": "At the middle site",
    "right": "At the right site",
    "mean": "The mean of the three sites, where all were measured",
    "low": "The 5th centile over a clip, whose plain column is the median",
    "high": "The 95th centile",
}
"""The words that `Quantity.variant` is used with."""

_COLUMNS = {each.column: each for columns in COLUMNS_BY_TOPIC.values() for each in columns}


def quantities(*columns: str) -> tuple[Quantity, ...]:
    """The declarations of some columns. An `auto_` twin or a variant has that of its plain column."""
    return tuple(
        replace(_COLUMNS[re.sub(rf"^auto_|_({'|'.join(VARIANTS)})(?=_)", "", column)], column=column)
        for column in columns
    )
