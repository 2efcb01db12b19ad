export class RotaError extends Error {
  status = 400;
}

export class Unauthorised extends RotaError {
  status = 401;
}

export class NotFound extends RotaError {
  status = 404;
}

export class Conflict extends RotaError {
  status = 409;
}
