//! Takes the targets of x86 calls and jumps out of a program.
//!
//! An instruction gives its target as a distance, so no two calls of one function look alike. As positions, and apart
//! from the code, they compress well, and so does the code without them. Bytes that only look like such an instruction
//! are treated as one, which costs a little room and nothing else.

use crate::unpack::{CALL, FAR, NEAR, NONE, may_be_branch};

/// The rest of the program, the kind of each possible branch, the far targets, and the near ones.
pub fn split(program: &[u8]) -> [Vec<u8>; 4] {
    let [mut code, mut kinds, mut far, mut near] = [program.len(), 0, 0, 0].map(Vec::with_capacity);
    let (mut position, mut previous) = (0, 0);
    while let Some(&byte) = program.get(position) {
        code.push(byte);
        position += 1;
        if !may_be_branch(std::mem::replace(&mut previous, byte), byte) {
            continue;
        }
        let distance = program[position..].first_chunk().map(|bytes| i32::from_le_bytes(*bytes));
        let target = distance.map(|distance| (position as u32 + 4).wrapping_add_signed(distance));
        let Some((distance, target)) = distance.zip(target).filter(|(_, target)| (*target as usize) < program.len())
        else {
            kinds.push(NONE);
            continue;
        };
        // A jump within a function keeps its distance, which is the same in every program that has the function.
        if let Some(distance) = i16::try_from(distance).ok().filter(|_| byte != CALL) {
            kinds.push(NEAR);
            near.extend(distance.to_be_bytes());
        } else {
            kinds.push(FAR);
            far.extend(target.to_be_bytes());
        }
        position += 4;
    }
    [code, kinds, far, near]
}
