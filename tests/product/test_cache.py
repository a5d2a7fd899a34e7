"""The disk cache. An entry that was stored anew has a new inode, which tells a miss from a hit."""

import os
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import call, overflowing, succeed

from tosa_kit import UNPREDICTABLE, VALID, Graph, files, jit

pytestmark = pytest.mark.usefixtures("tosa_jit")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/tosa-jit"


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("*") if path.name != "tally"}


def adder(last=7, count=4):
    """Its result is its constant, which ends with `last`."""
    g, values = Graph(), np.append(np.arange(count - 1), last)
    return g.output(g.op("ADD", g.input("int32", np.zeros(count)), g.const("int32", values)))


@pytest.fixture
def case(tmp_path):
    return files.write_case(adder(), tmp_path / "case")


def works(case, *flags, **options):
    done = call("run", case, *flags, **options)
    return (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("= 0 1 2 7\n")


def last_element(graph, **options):
    return jit.run(graph, "unaligned", cache=True, **options).outputs[0][-1]


@pytest.mark.parametrize("form", ["tosa", "json"])
def test_the_second_run_uses_the_first_ones_entry(cache, tmp_path, form):
    assert works(files.write_case(adder(), tmp_path / "here", form))
    stored = entries(cache)
    assert len(stored) == 1
    assert works(files.write_case(adder(), tmp_path / "there", form))
    assert entries(cache) == stored
    assert succeed("run", files.write_case(adder(8), tmp_path / "here", form)).endswith("2 8\n")


def test_nothing_is_stored_unasked(cache, case):
    assert works(case, "--no-cache")
    succeed("check", case)
    assert jit.run(adder()).status == VALID
    assert not cache.exists()


@pytest.mark.parametrize("setting", [None, "", "relative"])
def test_the_default_folder_is_under_home(case, tmp_path, setting):
    environment = {"HOME": str(tmp_path)} | ({} if setting is None else {"XDG_CACHE_HOME": setting})
    assert works(case, env=environment, cwd=tmp_path)
    assert len(entries(tmp_path / ".cache/tosa-jit")) == 1


def test_every_option_is_in_the_key(cache):
    flags = ["once", "keep_intermediates", "no_fusion", "full_effort", "guard_pages", "guard_starts", "level"]
    baseline = "x86-64" if os.uname().machine == "x86_64" else "generic"
    variants = [{}, {"cpu": baseline}, {"threads": 2}, *({flag: 1} for flag in flags)]
    for options in variants * 2:
        with jit.compiled(adder(), **{"cache": True, "threads": 1} | options) as context:
            assert context.run().outputs[0].tolist() == [0, 1, 2, 7]
    assert len(entries(cache)) == len(variants)


def test_late_shapes_are_in_the_key(cache, tmp_path):
    path = tmp_path / "open.mlir"
    path.write_text("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
        %0 = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
        return %0 : tensor<?xf32> }""")
    for size in (3, 5, 3):
        np.save(tmp_path / "x.npy", -np.ones(size, np.float32))
        assert succeed("run", path, "-i", tmp_path / "x.npy").endswith(f"[{size}] =" + " 1" * size + "\n")
    assert len(entries(cache)) == 2


def test_builds_do_not_share_entries(cache, tmp_path):
    """The command and the shared library are linked separately."""
    assert works(files.write_case(adder(), tmp_path / "case"))
    assert last_element(adder()) == 7
    assert len(entries(cache)) == 2


def test_the_end_of_a_large_constant_counts(cache):
    assert [last_element(adder(last, 1_300_001), threads=2) for last in (1, 2, 1)] == [1, 2, 1]
    assert len(entries(cache)) == 2


def test_a_cached_program_words_its_faults_the_same(cache):
    first, second = (jit.run(overflowing(), cache=True) for _ in range(2))
    assert first.status == second.status == UNPREDICTABLE
    assert first.message == second.message == jit.run(overflowing()).message


def test_a_cached_program_has_its_variables_and_custom_operators(cache):
    g = Graph()
    variable = g.variable("int32", [5, 6])
    total = g.op("ADD", g.op("IDENTITY", variable), g.input("int32", [1, 1]))
    g.write(variable, total)
    g.output(total)
    custom = Graph()
    custom.output(custom.tensor("int8", [1]))
    custom.add("CUSTOM", [custom.input("int8", [1])], custom.outputs, operator_name="nms", domain_name="lab")
    for _ in range(2):
        with jit.compiled(g, cache=True) as context:
            assert [context.run().outputs[0].tolist() for _ in range(2)] == [[6, 7], [7, 8]]
        assert '"nms" of domain "lab"' in jit.run(custom, cache=True).message


def test_a_damaged_entry_is_replaced(cache):
    assert last_element(adder()) == 7
    (path,) = entries(cache)
    good = path.read_bytes()
    places = [*range(0, 112, 8), *range(112, len(good), len(good) // 20), len(good) - 64 + 12]
    flipped = [good[:i] + bytes([good[i] ^ 0x40]) + good[i + 1 :] for i in places]
    for bad in [b"", good[:50], good[:-1], good + b"\0", bytes(len(good)), *flipped]:
        path.write_bytes(bad)
        before = entries(cache)
        assert last_element(adder()) == 7
        assert entries(cache) != before


def test_an_entry_under_another_name_is_not_used(cache):
    last_element(adder(7))
    (seven,) = entries(cache)
    last_element(adder(8))
    (eight,) = set(entries(cache)) - {seven}
    shutil.copy(seven, eight)
    assert last_element(adder(8)) == 8


def test_entries_are_private(cache, case):
    assert works(case, umask=0)
    assert cache.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in cache.iterdir()} == {0o600}
    stored = entries(cache)
    next(iter(stored)).chmod(0o666)
    assert works(case)
    assert entries(cache) != stored


def test_a_folder_that_others_can_write_is_not_used(cache, case):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    assert works(case)
    assert not entries(cache)


def test_a_cache_that_cannot_be_written_costs_only_time(cache, case):
    cache.parent.write_text("a file where the folder should be")
    assert works(case)
    cache.parent.unlink()
    assert works(case, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert not entries(cache)
    assert works(case)
    (path,) = entries(cache)
    path.unlink()
    path.mkdir()  # so the last step of storing fails
    assert works(case)
    assert list(entries(cache)) == [path]


def test_processes_may_race(cache, case):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(works, [case] * 16))
    assert len(entries(cache)) == 1


def test_the_least_recently_used_entries_go_first(cache):
    def use(last, count=50_000):
        assert last_element(adder(last, count), cache_megabytes=2) == last

    use(0)
    ((favourite, inode),) = entries(cache).items()
    (cache / "notes.txt").write_text("not an entry")
    for last in range(1, 25):
        use(last)
        use(0)
        assert sum(path.stat().st_size for path in cache.iterdir()) <= 2 << 20
    kept = entries(cache)
    assert kept[favourite] == inode
    assert cache / "notes.txt" in kept
    use(1, count=600_000)  # larger than the whole cache
    assert entries(cache) == kept


def test_symbols_name_the_kernels_to_perf(cache, case):
    for _ in ("compiled", "cached"):
        with subprocess.Popen([jit.COMMAND, "run", case, "--symbols"], stdout=subprocess.PIPE) as process:
            assert process.stdout.read().endswith(b"= 0 1 2 7\n")
        path = f"/tmp/perf-{process.pid}.map"
        with open(path) as listing:
            address, size, name = listing.read().split()[-3:]
        os.remove(path)
        assert int(address, 16) > int(size, 16) > 0
        assert name == "add_0"
