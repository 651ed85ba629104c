//! Random nests of branches, loops, exits and indexed stores, against a plain interpreter.

use rollcage_kernels::{Array, Context, Device, Int, Ints, Kernel, Lanes, Layout};

use crate::support::{Dice, both_ways, run};

on_every_target!(random_programs_do_what_plain_rust_does);

const ROWS: usize = 6;
const LOCALS: usize = 3;

#[derive(Clone, Debug)]
enum Expression {
    Constant(i32),
    /// A value that an enclosing statement has named.
    Named(usize),
    Row(Box<Expression>),
    Local(Box<Expression>),
    Binary(usize, Box<Expression>, Box<Expression>),
}

#[derive(Clone, Debug)]
enum Statement {
    Store(Expression, Expression),
    Assign(Expression, Expression),
    Name(Expression, Vec<Statement>),
    When(Expression, Vec<Statement>),
    Repeat(usize, Vec<Statement>),
    Exit(Expression),
}

fn expression(dice: &mut Dice, depth: usize) -> Expression {
    match dice.below(if depth == 0 { 2 } else { 7 }) {
        0 => Expression::Constant(dice.below(8) as i32 - 1),
        1 => Expression::Named(dice.below(8)),
        2 | 3 => Expression::Row(expression(dice, depth - 1).into()),
        4 => Expression::Local(expression(dice, depth - 1).into()),
        _ => Expression::Binary(
            dice.below(5),
            expression(dice, depth - 1).into(),
            expression(dice, depth - 1).into(),
        ),
    }
}

fn block(dice: &mut Dice, depth: usize, in_loop: bool) -> Vec<Statement> {
    let statement = |dice: &mut Dice| match dice.below(if depth == 0 { 4 } else { 9 }) {
        0 if in_loop => Statement::Exit(expression(dice, 2)),
        0..=2 => Statement::Store(expression(dice, 1), expression(dice, 3)),
        3 => Statement::Assign(expression(dice, 1), expression(dice, 3)),
        4 => Statement::Name(expression(dice, 2), block(dice, depth - 1, in_loop)),
        5 | 6 => Statement::When(expression(dice, 2), block(dice, depth - 1, in_loop)),
        _ => Statement::Repeat(dice.below(4), block(dice, depth - 1, true)),
    };
    (0..2 + dice.below(3)).map(|_| statement(dice)).collect()
}

struct Plain {
    rows: [i32; ROWS],
    locals: [i32; LOCALS],
}

impl Plain {
    fn value(&self, expression: &Expression, names: &[i32]) -> i32 {
        match expression {
            Expression::Constant(value) => *value,
            Expression::Named(name) => names[name % names.len()],
            Expression::Row(index) => self.rows[self.index(index, names, ROWS)],
            Expression::Local(index) => self.locals[self.index(index, names, LOCALS)],
            Expression::Binary(operator, a, b) => {
                let (a, b) = (self.value(a, names), self.value(b, names));
                [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a ^ b, a.min(b)][*operator]
            }
        }
    }

    fn index(&self, expression: &Expression, names: &[i32], len: usize) -> usize {
        self.value(expression, names).clamp(0, len as i32 - 1) as usize
    }

    /// Returns false to leave the loop.
    fn run(&mut self, block: &[Statement], names: &[i32]) -> bool {
        block.iter().all(|statement| {
            match statement {
                Statement::Store(index, value) => {
                    self.rows[self.index(index, names, ROWS)] = self.value(value, names)
                }
                Statement::Assign(index, value) => {
                    self.locals[self.index(index, names, LOCALS)] = self.value(value, names)
                }
                Statement::Name(value, body) => {
                    return self.run(body, &[names, &[self.value(value, names)]].concat());
                }
                Statement::When(condition, body) => {
                    return self.value(condition, names) & 1 == 0 || self.run(body, names);
                }
                Statement::Repeat(count, body) => {
                    let _ = (0..*count as i32).all(|round| self.run(body, &[names, &[round]].concat()));
                }
                Statement::Exit(condition) => return self.value(condition, names) & 3 != 1,
            }
            true
        })
    }
}

#[derive(Clone)]
struct Interpret(Ints, Vec<Statement>);

struct InLanes<'a, L: Lanes> {
    k: &'a Context<L>,
    rows: Ints,
    locals: Array<'a, L, i32, LOCALS>,
}

impl Kernel for Interpret {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        InLanes { k, rows: self.0, locals: k.array(Int::from(1)) }.run(&self.1, &[k.world()]);
    }
}

impl<L: Lanes> InLanes<'_, L> {
    fn value(&self, expression: &Expression, names: &[Int<L>]) -> Int<L> {
        match expression {
            Expression::Constant(value) => Int::from(*value),
            Expression::Named(name) => names[name % names.len()],
            Expression::Row(index) => self.k.get(self.rows, self.value(index, names)),
            Expression::Local(index) => self.locals.get(self.value(index, names)),
            Expression::Binary(operator, a, b) => {
                let (a, b) = (self.value(a, names), self.value(b, names));
                [a + b, a - b, a * b, a ^ b, a.min(b)][*operator]
            }
        }
    }

    fn run(&self, block: &[Statement], names: &[Int<L>]) {
        let (k, value) = (self.k, |expression| self.value(expression, names));
        for statement in block {
            match statement {
                Statement::Store(index, stored) => k.set(self.rows, value(index), value(stored)),
                Statement::Assign(index, stored) => self.locals.set(value(index), value(stored)),
                Statement::Name(named, body) => self.run(body, &[names, &[value(named)]].concat()),
                Statement::When(condition, body) => {
                    k.when((value(condition) & 1).eq(1), || self.run(body, names))
                }
                Statement::Repeat(count, body) => {
                    k.repeat(*count, |round| self.run(body, &[names, &[round.to_int()]].concat()));
                }
                Statement::Exit(condition) => k.exit_when((value(condition) & 3).eq(1)),
            }
        }
    }
}

fn random_programs_do_what_plain_rust_does(device: &Device) {
    const WORLDS: usize = 141;
    let mut layout = Layout::new(0);
    let rows = layout.ints("rows", ROWS);
    for seed in 0..if device.description().starts_with("CPU") { 200 } else { 25 } {
        let mut dice = Dice::new(seed);
        let program = block(&mut dice, 3, false);
        let start: Vec<i32> = (0..WORLDS * ROWS).map(|_| dice.below(9) as i32 - 1).collect();
        let mut expected = Vec::new();
        for (world, rows) in start.chunks(ROWS).enumerate() {
            let mut plain = Plain { rows: rows.try_into().unwrap(), locals: [1; LOCALS] };
            plain.run(&program, &[world as i32]);
            expected.extend(plain.rows);
        }

        for stage in both_ways(device, Interpret(rows, program.clone())) {
            let mut buffer = device.buffer(&layout, WORLDS).unwrap();
            buffer.write(rows, &start).unwrap();
            run(stage, &mut buffer);
            assert!(
                buffer.read(rows).unwrap() == expected,
                "{}, seed {seed}: {program:#?}",
                device.description()
            );
        }
    }
}
