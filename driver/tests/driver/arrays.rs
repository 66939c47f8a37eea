use kcc_driver::{Array, Buffer, Device, Element, Error, Memory};

use crate::error;

fn matrix() -> Buffer<i32> {
    let numbers: Vec<i32> = (0..12).collect();
    Device::open("cpu").unwrap().upload(&numbers).unwrap().reshape(&[3, 4]).unwrap()
}

#[test]
fn views_read_in_their_own_order() {
    let matrix = matrix();
    assert_eq!(matrix.transposed().to_vec().unwrap()[..4], [0, 4, 8, 1]);
    let corners = matrix.slice(0, 0..3, -2).unwrap().slice(1, 0..4, 3).unwrap();
    assert_eq!(corners.to_vec().unwrap(), [8, 11, 0, 3]);
    assert_eq!(matrix.slice(1, 2..2, 1).unwrap().to_vec().unwrap(), [0; 0]);
}

#[test]
fn writing_a_view_keeps_its_gaps() {
    let matrix = matrix();
    matrix.slice(1, 1..2, 1).unwrap().copy_from(&[-1, -2, -3]).unwrap();
    assert_eq!(matrix.to_vec().unwrap(), [0, -1, 2, 3, 4, -2, 6, 7, 8, -3, 10, 11]);
}

#[test]
fn views_and_copies_stay_inside_their_memory() {
    let matrix = matrix();
    let memory = Memory::zeroed(matrix.device(), 16).unwrap();
    assert!(error(Array::new(&memory, i32::value_type(), 4, &[4], &[1])).contains("reaches outside"));
    assert!(error(Array::new(&memory, i32::value_type(), 4, &[3], &[-1])).contains("reaches outside"));
    assert!(error(memory.write(usize::MAX, &[0; 2])).contains("do not fit"));
    assert!(error(matrix.slice(0, 0..4, 1)).contains("cannot take"));
    assert!(error(matrix.transposed().reshape(&[12])).contains("cannot view"));
    assert!(error(matrix.copy_from(&[1])).contains("holds 48 bytes, not 4"));
}

#[test]
fn a_repointed_view_reads_other_elements_or_none() {
    let matrix = matrix();
    let mut view = Array::clone(&matrix);
    // SAFETY: the first is the matrix's diagonal, and the others are refused.
    unsafe {
        view.repoint(matrix.address(), &[3], |_| 5).unwrap();
        assert_eq!(Buffer::<i32>::try_from(view.clone()).unwrap().to_vec().unwrap(), [0, 5, 10]);
        assert!(error(view.repoint(0, &[1; 9], |_| 1)).contains("up to 8 axes"));
        assert!(error(view.repoint(0, &[1 << 40; 2], |_| 1)).contains("too large"));
    }
    assert_eq!(view.shape()[0], 0);
}

#[test]
fn an_impossible_allocation_is_an_error() {
    let device = Device::open("cpu").unwrap();
    assert!(matches!(device.zeros::<u8>(&[1 << 50]), Err(Error::OutOfMemory(_))));
    assert!(error(device.zeros::<u64>(&[1 << 40, 1 << 40])).contains("too large"));
}
