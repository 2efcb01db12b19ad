from decimal import ROUND_HALF_UP, Decimal

ZERO = Decimal(0)
CENT = Decimal("0.01")


def rounded(amount):
    return amount.quantize(CENT, rounding=ROUND_HALF_UP)


def percent_of(amount, percent):
    return amount * percent / 100


def to_cents(amount):
    return int(rounded(amount) * 100)


def from_cents(cents):
    return Decimal(cents) * CENT
