import reprogramming as rp
from offlabel_core.training.stages import open_stages
from reprogramming.audit.preparation import VictimProfile, load_or_validate_victim
from reprogramming.training.presets import resolve_settings


def test_load_or_validate_victim_with_corrected_labels_uses_them_without_queries(letters_task):
    victim = rp.FunctionVictim(lambda texts: [text[0] for text in texts], ["a", "b"])
    settings = resolve_settings(rp.ProgramSettings(), "labels", letters_task)
    with open_stages(None, "audit", {}, {}, "reprogramming") as stages:
        first, second = (
            load_or_validate_victim(stages, victim, VictimProfile(["aa", "bb"], labels), settings)
            for labels in (["b", None], ["a", "b"])
        )
    assert first.label_pairs == [("a", "b")]
    assert sorted(second.label_pairs) == [("a", "a"), ("b", "b")]
    assert victim.oracle.budget.query_count == first.query_count
