from dgfem.cli.app import app

app(prog_name="dgfem")
