"""The code of each column and structure: a standard one where there is one, else one of uvea's own."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

SCHEME = "99UVEA"  # DICOM reserves "99" for private schemes


def private(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


def _by_column(**meanings: str) -> dict[str, Code]:
    """A private code's value is its column's name, so that a report joins with the tables."""
    return {column: private(column, meaning) for column, meaning in meanings.items()}


def _at_distances(column: str, meaning: str, *distances_um: int) -> dict[str, str]:
    return {column.format(um): f"{meaning} at {um} um" for um in distances_um}


NUMBERS = {
    # From PS3.16's templates for the optic disc, which are newer than pydicom's dictionary.
    "vcdr": Code("131257", "DCM", "Cup to disc ratio vertical"),
    "hcdr": Code("131258", "DCM", "Cup to disc ratio horizontal"),
    "area_cdr": Code("131256", "DCM", "Cup to disc area ratio"),
} | _by_column(
    vcdr_sd="Standard deviation of the vertical cup to disc ratio",
    rim_inferior_dd="Inferior rim width",
    rim_superior_dd="Superior rim width",
    rim_nasal_dd="Nasal rim width",
    rim_temporal_dd="Temporal rim width",
    rim_min_dd="Least rim width",
    p_gradable="Probability that the image is fit to grade",
    p_glaucoma="Probability of glaucoma",
    acd_mm="Anterior chamber depth, back of cornea to lens",
    acw_mm="Anterior chamber width",
    aca_mm2="Anterior chamber area",
    lens_vault_mm="Lens vault",
    pupil_mm="Pupil diameter",
    cct_mm="Central corneal thickness",
    **_at_distances("aod{}_mm", "Angle opening distance", 250, 500, 750),
    **_at_distances("tisa{}_mm2", "Trabecular-iris space area", 500, 750),
    **_at_distances("ara{}_mm2", "Angle recess area", 500, 750),
    **_at_distances("tia{}_deg", "Trabecular-iris angle", 500, 750),
    **_at_distances("spur_angle{}_deg", "Scleral spur angle", 500, 750),
    itc_mm="Iridotrabecular contact length",
    **_at_distances("it{}_mm", "Iris thickness", 500, 750, 2000),
    **_at_distances("iris_chord{}_mm", "Iris chord", 500, 750),
    iris_root_chord500_mm="Iris chord at 500 um from its root",
    iris_insertion_mm="Iris insertion behind the scleral spur",
    iris_curvature_mm="Iris curvature",
    iris_area_mm2="Iris area",
    iris_root_bend_deg="Iris root bend",
    iris_lens_contact_mm="Iris-lens contact length",
    iris_ciliary_contact_mm="Iris-ciliary contact length",
    iris_ciliary_contact_ratio="Iris-ciliary contact ratio",
    tcpd_mm="Trabecular-ciliary process distance",
    icpd_mm="Iris-ciliary process distance",
    tca_deg="Trabecular-ciliary angle",
    **_at_distances("cbt{}_mm", "Ciliary body thickness", 0, 1000, 2000),
    cbt_max_mm="Greatest ciliary body thickness",
    clock_hour="Position of the angle",
    spur_confidence="Confidence in the scleral spur",
    p_closed="Score for angle closure",
    p_pb="Score for pupillary block",
    p_tpi="Score for a thick peripheral iris",
    p_alcb="Score for an anteriorly located ciliary body",
)

_UNITS_BY_ENDING = {
    "mm": codes.UCUM.Millimeter,
    "mm2": codes.UCUM.SquareMillimeter,
    "deg": codes.UCUM.Degree,
    "hour": Code("{clock_hour}", "UCUM", "clock hour"),
    "dd": Code("{disc_diameter}", "UCUM", "disc diameters"),
    **dict.fromkeys(("vcdr", "hcdr", "cdr", "sd", "ratio"), Code("{ratio}", "UCUM", "ratio")),
}


def unit(column: str) -> Code:
    if column.startswith("p_") or column.endswith("_confidence"):
        return Code("{0:1}", "UCUM", "range: 0:1")
    return _UNITS_BY_ENDING[column.rpartition("_")[2]]


VERDICTS = _by_column(
    quality="Photograph quality",
    risk="Glaucoma risk",
    isnt="Rim follows the ISNT rule",
    closed="Angle closed",
    borderline="Angle nearly closed",
    mechanism="Mechanism of angle closure",
    plateau="Plateau iris",
    lens_driven="Closure driven by the lens",
)
ANSWERS: dict[int | str, Code] = {1: codes.SCT.Yes, 0: codes.SCT.No} | _by_column(
    good="Good",
    usable="Usable",
    reject="Not fit to grade",
    low="Low",
    medium="Medium",
    high="High",
    pure_pb="Pupillary block alone",
    pure_non_pb="Without pupillary block",
    multiple="Pupillary block and another mechanism",
    other="Other mechanism",
)

SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
SPUR = private("scleral_spur", "Scleral spur")
DISC, CUP = codes.SCT.OpticNerveHead, private("optic_cup", "Optic cup")
WALL = private("cornea_sclera", "Cornea and sclera")
