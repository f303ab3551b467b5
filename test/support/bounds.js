const assert = require('node:assert/strict');

function assertNear(actual, expected, tolerance, label = 'value') {
  assert.ok(
    Math.abs(actual - expected) <= tolerance,
    `${label} is ${actual}; expected ${expected} ± ${tolerance}`,
  );
}

function assertBetween(actual, low, high, label = 'value') {
  assert.ok(actual >= low && actual <= high, `${label} is ${actual}; expected ${low} to ${high}`);
}

module.exports = { assertNear, assertBetween };
