//! Writes input that is well formed, but draws on so few names that they clash in every way.

use fastrand::Rng;
use proc_macro2::TokenStream;

/// Each line is a symbol and its alternatives, which are parted by `¦`. `$symbol` stands for one of
/// them, and `$symbol*` for up to four. The first alternative must not lead back to its symbol.
const RULES: &str = r#"
graph       let a = A; let b = B; let c = C; let r#type = $expr; $edge* $statement* ¦ $let* $statement*
statement   $edge ¦ $let ¦ $region ¦ $region ¦ partition $name { $member* } ¦ process $name { $member* } ¦ $lifecycle
lifecycle   restartable $member* $name; ¦ background $name; ¦ $name depends_on $name; ¦ auto_partition_remaining;
let         let $name = $expr; ¦ let mut $name: $type = $expr;
edge        $end $arrow $end; ¦ $name $arrow $name $arrow $end; ¦ a -> b -> c -> r#type;
end         $name ¦ $name ¦ $name.$name ¦ $name.$name ¦ self.$name
arrow       -> ¦ -> ¦ -[queue_depth = $expr]-> ¦ -[when_full = drop_newest, queue_depth = $expr]->
region      region $name: $constraint { $member* } ¦ region $name: $constraint, $profile { $member* }
constraint  cuda_graph ¦ cuda_graph($capture*) ¦ latency_budget($expr) ¦ cuda_graph + bounded_memory
capture     resident, ¦ fuse = $expr, ¦ slots = $expr, ¦ repeat = $expr, ¦ branching, ¦ branching, ¦ shapes = $expr, ¦ $steering
steering    until = $expr, limit = $expr, ¦ until = $expr, ¦ limit = $expr, ¦ only_if = $expr,
profile     profile = standard ¦ profile = real_time ¦ profile = research
member      $name,

operator    ($role trigger = $trigger, $timing) $port* $item ¦ ($role $timing) $port* $attribute $item
role        ¦ ¦ capture_eligible, ¦ embedded,
timing      ¦ complete_after = $expr ¦ max_start_delay = $expr, on_violation = fail ¦ $role
trigger     on_all ¦ on_any_input ¦ on_each($name) ¦ on_aligned($expr) ¦ on_spin ¦ $source($expr)
source      on_clock ¦ on_readable ¦ on_notified ¦ on_doorbell ¦ on_spin
port        #[input($name: $type, $intake $intake)] ¦ #[output($name: $type, $supply $supply)]
intake      ¦ ¦ optional, ¦ queue_depth = $expr, ¦ history = $expr, ¦ select = $select,
select      latest ¦ all ¦ latest_within($expr)
supply      ¦ shape = $expr, ¦ strides = $expr, ¦ max_emits = $expr, ¦ storage = pass_through, ¦ storage = foreign, ¦ backpressure = retry,
attribute   #[derive(Clone)] ¦ #[operator] ¦ #[input] ¦ #[inptu(a: u8)] ¦ #[output = 1] ¦ #[input{ #[doc = ""] a: T }]
item        struct $name $generics; ¦ pub struct $name $generics ($type) where $type: Send; ¦ $other
other       enum $name $generics { A } ¦ union $name { a: u8 } ¦ fn $name() {} ¦ impl $name {} ¦ mod $name {}
generics    ¦ ¦ <> ¦ <T> ¦ <T: Element = u8, const N: usize = 1,> ¦ <'a, 'io, r#type: ?Sized>

name        a ¦ b ¦ c ¦ a ¦ b ¦ c ¦ r#a ¦ r#type ¦ $odd
odd         region ¦ depends_on ¦ __ ¦ _0 ¦ größe ¦ İ ¦ r#fn ¦ r#gen ¦ __operator ¦ input ¦ T ¦ N
type        u8 ¦ T ¦ Self ¦ Tensor<$type, Dyn1> ¦ ($type, $type) ¦ [$type; $expr] ¦ &'static $type ¦ $exotic
exotic      _ ¦ ! ¦ <T as A>::B ¦ dyn A<T> + Send ¦ impl A<T> ¦ for<'x> fn(&'x T) -> $type ¦ m!(T) ¦ A<{ $expr }>
expr        $literal ¦ $literal ¦ $name ¦ N ¦ self.$name ¦ Self::N ¦ [$expr, $expr] ¦ $compound ¦ $block
compound    a[0] ¦ $expr + $expr ¦ $expr && $expr ¦ -$expr ¦ ($expr) ¦ f::<$type>($expr)? ¦ ($expr as $type) ¦ $jump
jump        return ¦ (..) ¦ |x| $expr ¦ break 'a $expr ¦ m!{ self; => } ¦ A { a: $expr } ¦ #[a] 1
block       {} ¦ { $expr } ¦ if a { $expr } else { 2 } ¦ match a { _ => $expr } ¦ unsafe { a } ¦ $block + 1 ¦ $block.a()
literal     0 ¦ 1 ¦ 17 ¦ 65537 ¦ true ¦ 1.5 ¦ 0xff_u8 ¦ '{' ¦ b"\xff" ¦ "{self} {a} {{" ¦ $huge
huge        18446744073709551616 ¦ 999999999999999999999999999999999999999999999999u128 ¦ 1e999999 ¦ 1_suffix
"#;

/// Below this only first alternatives are taken, so that every sentence ends.
const MAX_DEPTH: usize = 12;

pub(super) fn generate(symbol: &str, rng: &mut Rng) -> TokenStream {
    sentence(symbol, 0, rng).parse().expect("each alternative balances its brackets")
}

/// A sentence of any symbol.
pub(super) fn fragment(rng: &mut Rng) -> TokenStream {
    let symbols: Vec<_> = rules().map(|(symbol, _)| symbol).collect();
    generate(rng.choice(symbols).unwrap(), rng)
}

fn rules() -> impl Iterator<Item = (&'static str, &'static str)> {
    RULES.lines().filter_map(|line| line.split_once(' '))
}

fn sentence(symbol: &str, depth: usize, rng: &mut Rng) -> String {
    let (_, alternatives) = rules().find(|&(name, _)| name == symbol).expect(symbol);
    let alternatives: Vec<_> = alternatives.split('¦').collect();
    let choice = if depth < MAX_DEPTH { rng.usize(..alternatives.len()) } else { 0 };

    let mut parts = alternatives[choice].split('$');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (symbol, rest) =
            part.split_at(part.find(|it: char| !it.is_ascii_lowercase()).unwrap_or(part.len()));
        let (count, rest) =
            rest.strip_prefix('*').map_or((1, rest), |rest| (rng.usize(..=4), rest));
        for _ in 0..count {
            text += &sentence(symbol, depth + 1, rng);
            text.push(' ');
        }
        text += rest;
    }
    text
}
