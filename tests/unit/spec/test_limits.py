import subprocess

import pytest

from plugins.plugin_utils._components.environment import load_fragment
from plugins.plugin_utils._spec.problems import SpecError

MIB = 1 << 20


def test_a_file_may_have_16_mib(load, errors):
    head = b"apiVersion: provision.gpudeck/v1alpha1\nkind: Environment\nspec: {}\n#"
    assert load(head.ljust(16 * MIB)).warnings == []
    assert errors(head.ljust(16 * MIB + 1)) == ["env.yaml: is larger than the limit of 16 MiB"]


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"], ids=["aliases", "merge keys"])
def test_a_bomb_is_refused_without_expanding_it(errors, form):
    levels = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 10)) for n in range(1, 30)]
    (found,) = errors("\n".join(["a0: &a0 {a: b}", *levels]))
    assert found.endswith("is larger than the limit of 16 MiB once its aliases are expanded")


def test_64_levels_are_allowed(load, errors):
    assert len(load("deep: " + "[" * 62 + "]" * 62).warnings) == 1
    assert errors("deep: " + "[" * 63 + "]" * 63) == ["env.yaml:5: is nested deeper than the limit of 64 levels"]


@pytest.mark.parametrize("opening", [b"[", b'{"a":', b"- ", b"? "])
def test_nesting_that_would_overflow_a_stack(errors, opening):
    assert errors(opening * 1_000_000) == ["env.yaml:1: is nested deeper than the limit of 64 levels"]


def test_nesting_through_aliases(errors):
    (found,) = errors("\n".join(["a0: &a0 []", *(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 2000))]))
    assert found.endswith("64 levels once its aliases are expanded")


def test_5000_templates_are_allowed(load, errors):
    lines = ["customTemplates:", *(f"- {{name: t{n}, inline: 'true'}}" for n in range(5001))]
    assert len(load("\n".join(lines[:-1])).spec["customTemplates"]) == 5000
    assert errors("\n".join(lines)) == ["env.yaml:5006: customTemplates has more entries than the limit of 5,000"]


def test_a_script_may_have_10_mib(load, errors, tmp_path):
    (tmp_path / "big.sh").write_bytes(b"#" * 10 * MIB)
    assert len(load("customTemplates: [{name: a, file: big.sh}]").scripts[0]) == 10 * MIB
    refusal = "the script is larger than the limit of 10 MiB; send large data in `files`"
    with (tmp_path / "big.sh").open("r+b") as file:
        file.truncate(1 << 36)
    assert errors("customTemplates: [{name: a, file: big.sh}]")[0].endswith(refusal)
    assert errors(f"customTemplates: [{{name: a, inline: {'x' * (10 * MIB + 1)}}}]")[0].endswith(refusal)


def test_mappings_have_the_same_limits():
    loop = {}
    loop["again"] = loop
    with pytest.raises(SpecError, match="64 levels"):
        load_fragment(loop, labels={})
    with pytest.raises(SpecError, match="has 5,001 entries; the limit is 5,000"):
        load_fragment({"customTemplates": [{}] * 5001}, labels={})
    with pytest.raises(SpecError, match="16 MiB"):
        load_fragment({"customTemplates": [{"name": "a", "inline": "x" * MIB}] * 17}, labels={})


def test_a_variable_may_be_as_long_as_linux_allows_and_no_longer(load, errors):
    longest = "x" * ((128 << 10) - len("V=\0"))
    subprocess.run(["true"], env={"V": longest}, check=True)
    with pytest.raises(OSError, match="too long"):
        subprocess.run(["true"], env={"V": longest + "x"})

    assert load(f"customTemplates: [{{name: a, inline: 'true', env: {{V: {longest}}}}}]").warnings == []
    (found,) = errors(f"customTemplates: [{{name: a, inline: 'true', env: {{V: {longest[1:]}é}}}}]")
    assert "spec.customTemplates[0].env.V: is too long" in found and "xxx" not in found


@pytest.mark.parametrize(
    ("secret", "fault"), [("s" * (128 << 10), "is too long"), ("sss\0", "NUL")], ids=["long", "NUL"]
)
def test_a_secret_that_no_variable_can_hold_is_refused_unseen(errors, secret, fault):
    (found,) = errors("customTemplates: [{name: a, inline: 'true', secretEnv: {V: key}}]", secrets={"key": secret})
    assert "secretEnv.V: " in found and fault in found and "sss" not in found


def test_variables_and_secrets_together_may_have_2_mib(errors):
    env = ", ".join(f"V{n}: {'x' * 120_000}" for n in range(17))
    text = f"customTemplates: [{{name: a, inline: 'true', env: {{{env}}}, secretEnv: {{S: key}}}}]"
    (found,) = errors(text, secrets={"key": "s" * 120_000})
    assert found.endswith("env and secretEnv take 2,109 KiB, and Linux allows 2,048; use files")
