"""A warning or a log record names the same line with agtrace as without."""

PROGRAM = """
    import asyncio, logging, subprocess, sys, threading, warnings
    import agtrace

    warnings.simplefilter("always")
    warnings.showwarning = lambda text, kind, file, line, *_: print(kind.__name__, file, line)
    logging.basicConfig(stream=sys.stdout, format="logged %(pathname)s %(lineno)d %(funcName)s")

    def complain():
        warnings.warn("Use another.", DeprecationWarning, stacklevel=3)
        logging.warning("Called.", stacklevel=3)

    @agtrace.tool
    def search():
        complain()

    @agtrace.agent
    def stream():
        yield complain()

    @agtrace.agent
    async def plan():
        complain()

    @agtrace.trace
    async def main():
        search()
        list(stream())
        await plan()

    asyncio.run(main())
    subprocess.run(["true"], text=True)
    subprocess.Popen(["true"], bufsize=1, stdout=subprocess.PIPE).communicate()
    thread = threading.Thread(target=warnings.warn, args=("Late.", UserWarning, 2))
    thread.start()
    thread.join()
    import yaml
"""


def test_a_stacklevel_counts_no_frame_of_agtraces(project):
    project.env["PYTHONWARNDEFAULTENCODING"] = "1"
    project.write("import warnings; warnings.warn('Old.', stacklevel=2)", "yaml.py")
    project.write(PROGRAM)
    recorded = project.agtrace("run", "--", project.python, "app.py").stdout
    project.env["AGTRACE_DISABLE"] = "1"
    plain = project.execute(project.python, "app.py").stdout

    assert plain.count("app.py") >= 8
    assert recorded.splitlines() == plain.splitlines()
