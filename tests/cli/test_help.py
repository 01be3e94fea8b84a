from matrec_dist.cli import matrec


def test_each_command_has_its_own_help():
    assert [command.help for command in matrec.commands.values()] == [
        command.callback.__doc__ for command in matrec.commands.values()
    ]
