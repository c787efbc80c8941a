"""A second, slow statement of the rules that shares nothing with the engine."""

import copy

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
_VALUES = {}


def action_of(board, cell):
    return 9 * (board // 3 * 3 + cell // 3) + board % 3 * 3 + cell % 3


def board_and_cell(action):
    row, column = divmod(action, 9)
    return row // 3 * 3 + column // 3, row % 3 * 3 + column % 3


def has_line(cells, player):
    return any(all(cells[index] == player for index in line) for line in LINES)


class NaiveGame:
    def __init__(self, rules, first="X", moves=()):
        self.rules, self.to_move = rules, first
        self.cells = [[None] * 9 for _ in range(9)]
        self.boards = [None] * 9
        self.sent_to = self.result = None
        for move in moves:
            self.play(move)

    @property
    def waiting(self):
        return "O" if self.to_move == "X" else "X"

    def playable(self):
        if self.result:
            return []
        if self.sent_to is not None and self.boards[self.sent_to] is None:
            return [self.sent_to]
        return [board for board in range(9) if self.boards[board] is None]

    def legal_moves(self):
        return sorted(
            action_of(board, cell)
            for board in self.playable()
            for cell in range(9)
            if self.cells[board][cell] is None
        )

    def play(self, action):
        board, cell = board_and_cell(action)
        mover = self.to_move
        self.cells[board][cell] = mover
        if has_line(self.cells[board], mover):
            self.boards[board] = mover
        elif all(self.cells[board]):
            self.boards[board] = mover if self.rules.full_board == "filler" else "draw"
        if has_line(self.boards, mover):
            self.result = mover
        elif all(self.boards):
            lead = self.boards.count("X") - self.boards.count("O")
            by_count = "X" if lead > 0 else "O" if lead < 0 else "draw"
            endings = {"draw": "draw", "last-mover": mover, "most-boards": by_count}
            self.result = endings[self.rules.tiebreak]
        self.sent_to, self.to_move = cell, self.waiting

    def after(self, action):
        game = copy.copy(self)
        game.cells, game.boards = [list(cells) for cells in self.cells], list(self.boards)
        game.play(action)
        return game

    def minimax(self):
        """The value for the side to move."""
        position = self.rules, str(self.cells), str(self.boards), self.to_move, self.sent_to
        if position not in _VALUES:
            _VALUES[position] = self._minimax()
        return _VALUES[position]

    def _minimax(self):
        if self.result:
            return {self.to_move: 1, "draw": 0}.get(self.result, -1)
        best = -1
        for action in self.legal_moves():
            if best < 1:
                best = max(best, -self.after(action).minimax())
        return best

    def planes(self, player):
        rival = "O" if player == "X" else "X"
        legal = self.legal_moves() if player == self.to_move else []
        places = [board_and_cell(action) for action in range(81)]
        return [
            *([self.cells[b][c] == owner for b, c in places] for owner in (player, rival)),
            [action in legal for action in range(81)],
            *([self.boards[b] == owner for b, _ in places] for owner in (player, rival, "draw")),
        ]

    def first_open_line(self):
        board = self.playable()[0]
        return action_of(board, self.cells[board].index(None))

    def line_builder(self):
        board = self.playable()[0]
        cells = self.cells[board]
        for line in LINES:
            if all(cells[index] != self.waiting for index in line):
                return action_of(board, next(index for index in line if cells[index] is None))
        return self.first_open_line()
