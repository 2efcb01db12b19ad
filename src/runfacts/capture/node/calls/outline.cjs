// Finds the named functions of a source, and where each begins, loops and returns.
'use strict';

const { compileFunction } = require('node:vm');

const FUNCTION = /^(Function(Declaration|Expression)|ArrowFunctionExpression)$/;
const LOOP = /^(For|ForIn|ForOf|While|DoWhile)Statement$/;
const NAMES_ITS_VALUE =
  /^(VariableDeclarator|AssignmentExpression|Property|(Method|Property)Definition|ExportDefault)/;
// The counters that nyc adds to each file.
const GENERATED = /^cov_\w+$/;
const NO_LEAVES = '()=>{}';
const { binding } = process;
let parser;

/** Node carries this parser for its own use. Empty if it no longer does. */
function loadParser() {
  const text = binding.call(process, 'natives')['internal/deps/acorn/acorn/dist/acorn'];
  const exported = {};
  if (text) compileFunction(text, ['exports', 'module'])(exported, {});
  return exported;
}

function parse(source, isModule) {
  try {
    parser ??= loadParser();
    const sourceType = isModule ? 'module' : 'script';
    const lenient = { allowReturnOutsideFunction: true, allowHashBang: true };
    return parser.parse(source, { ecmaVersion: 'latest', sourceType, ...lenient });
  } catch {
    return undefined;
  }
}

/** Empty when the source cannot be parsed. All places are offsets. */
function outline(source, isModule) {
  const bodies = [];
  const declared = new Set(['undefined', 'NaN']);

  /** `isBuried`: a return here leaves through a `finally` or an iterator's closing. */
  function visit(node, parent, body, isBuried) {
    const { type } = node;
    if (body && parent !== body.node.body) body.inBlocks.push(...blockNames(node));
    if (FUNCTION.test(type)) {
      body?.inner.push(node);
      const outer = type === 'ArrowFunctionExpression' ? body : undefined;
      body = { node, parent, outer, inner: [], loops: [], returns: [], inBlocks: [] };
      isBuried = false;
      bodies.push(body);
      node.params.flatMap(boundNames).forEach((name) => declared.add(name));
    } else if (type === 'VariableDeclarator') {
      boundNames(node.id).forEach((name) => declared.add(name));
    } else if (type === 'ThisExpression') {
      for (let each = body; each; each = each.outer) each.usesThis = true;
    } else if (type === 'ReturnStatement') {
      body?.returns.push({ node, isBuried });
    } else if (LOOP.test(type)) {
      body?.loops.push(node);
    }
    const buries = isBuried || type === 'ForOfStatement' || Boolean(node.finalizer);
    for (const key in node) {
      const value = node[key];
      if (typeof value !== 'object' || value === null) continue;
      for (const child of Array.isArray(value) ? value : [value]) {
        if (child?.type) visit(child, node, body, buries);
      }
    }
  }

  const tree = parse(source, isModule);
  if (tree) visit(tree);
  return bodies.filter(isWanted).map((body) => describe(body, declared));
}

function isWanted({ node, parent }) {
  if (FUNCTION.test(node.body.type) || GENERATED.test(nameOf(node, parent))) return false;
  return Boolean(node.id) || NAMES_ITS_VALUE.test(parent.type);
}

const nameOf = (node, parent) => (node.id ?? parent.id ?? parent.key ?? parent.left)?.name ?? '';

function describe({ node, parent, inner, loops, returns, inBlocks, usesThis }, declared) {
  const isConstructor = parent.kind === 'constructor';
  // At the end of a `return`, V8 no longer shows the variables of inner blocks.
  const inSight = { has: (name) => declared.has(name) && !inBlocks.includes(name) };
  const atBrace = returns.some((each) => each.isBuried) ? undefined : 'void 0';
  return {
    name: nameOf(node, parent),
    start: node.start,
    end: node.end,
    body: node.body.start,
    isAsync: node.async,
    isGenerator: node.generator,
    isConstructor,
    parameters: [
      ...(usesThis && !isConstructor ? ['this'] : []),
      ...node.params.flatMap(boundNames),
    ],
    entry: beginning(node.body) ?? { at: node.body.start },
    inner: inner.map(({ start, end }) => ({ start, end })),
    loops: loops.map(turnOf),
    returns: returns.map(({ node: { start, end, argument }, isBuried }) => {
      const value = argument ? repeatable(argument, isBuried ? declared : inSight) : 'void 0';
      return { start, end, isBuried, value };
    }),
    lastValue: node.expression ? repeatable(node.body, inSight) : atBrace,
  };
}

/** A place that each turn of a loop passes. */
function turnOf({ body, test }) {
  const isEmpty = body.type === 'EmptyStatement' || body.body?.length === 0;
  return ((isEmpty && test) || body).start;
}

/** What the node declares for the block that it is in. */
function blockNames({ type, kind, declarations, id, param }) {
  if (type === 'CatchClause') return boundNames(param);
  if (!type.endsWith('Declaration') || kind === 'var') return [];
  return (declarations?.map((each) => each.id) ?? [id]).flatMap(boundNames);
}

function boundNames(node) {
  if (!node) return [];
  if (node.type === 'Identifier') return [node.name];
  const inside = node.properties ?? node.elements ?? [node.left ?? node.argument ?? node.value];
  return inside.flatMap(boundNames);
}

/** What runs first is not always what is written first, and may be the head of a loop. */
function beginning(node) {
  switch (node.type) {
    case 'BlockStatement':
      return node.body.reduce((found, each) => found ?? beginning(each), undefined);
    case 'TryStatement':
      return beginning(node.block);
    case 'LabeledStatement':
      return beginning(node.body);
    case 'FunctionDeclaration':
    case 'EmptyStatement':
      return undefined;
    case 'VariableDeclaration': {
      const first = node.declarations.find((each) => each.init);
      return first && { at: first.init.start };
    }
    case 'ForInStatement':
    case 'ForOfStatement':
      return { at: node.right.start };
    case 'ForStatement':
    case 'WhileStatement':
    case 'DoWhileStatement':
      return (node.init && beginning(node.init)) ?? { at: node.start, repeats: true };
    default:
      return node.directive ? undefined : { at: node.start };
  }
}

/** Code that gives the expression's value again, if that can run nothing of the program's. */
function repeatable(node, declared) {
  const list = (nodes, open, close) => {
    const items = nodes.map((each) => repeatable(each, declared));
    return items.every(Boolean) ? `${open}${items.join(',')}${close}` : undefined;
  };
  switch (node?.type) {
    case 'Literal':
      return node.raw;
    case 'Identifier':
      // Any other name may be a getter of the global object.
      return declared.has(node.name) ? node.name : undefined;
    case 'ThisExpression':
      return 'this';
    case 'FunctionExpression':
    case 'ArrowFunctionExpression':
      return NO_LEAVES;
    case 'NewExpression':
      return node.callee.name === 'Promise' ? NO_LEAVES : undefined;
    case 'ArrayExpression':
      return list(node.elements, '[', ']');
    case 'ObjectExpression':
      return list(node.properties, '{', '}');
    case 'Property': {
      const value = !node.computed && repeatable(node.value, declared);
      return value && `${node.key.name ?? node.key.raw}:${value}`;
    }
    default:
      return undefined;
  }
}

module.exports = { outline };
