from pathlib import Path
import typer
app = typer.Typer()
@app.callback()
def root(): ...
@app.command()
def train(data: list[Path], task: str = "edges", output: Path = typer.Option(..., "-o"), minutes: float = 10, resume: bool = False):
    from ..machine import reuse_freed_memory
    reuse_freed_memory()
    from ..training.runs import train, Budget
    train(data, output, Budget(minutes), resume, lambda p: p.step % 100 or print(p.step, round(p.seconds), round(p.loss, 4), flush=True))
def main(): app()
